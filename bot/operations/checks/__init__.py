"""What `doctor` and `setup` ask of each part. No check changes anything."""
