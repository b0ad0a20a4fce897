"""What comes from an origin: held until it is checked, then sent on or replaced."""
