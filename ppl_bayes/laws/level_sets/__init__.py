"""The probability that a score is at most a level, and the set where it is above one."""
