"""What a script needs around its kernel. This code is copied into scripts, so it asks for little."""
