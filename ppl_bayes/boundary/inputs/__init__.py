"""Users' containers and labels come off here, and bad values are refused."""
