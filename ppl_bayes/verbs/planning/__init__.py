"""What is known before the data: risk, bias, power, sample size and the prior's worth."""
