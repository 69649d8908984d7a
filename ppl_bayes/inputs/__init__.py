"""The boundary: users' containers and labels come off here, and bad values are refused."""
