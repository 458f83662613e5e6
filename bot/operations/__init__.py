"""Setting Taskthread up, and looking after it."""
