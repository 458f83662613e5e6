"""Times the real process between the tests' stand-ins. docs/speed.md has the method."""
