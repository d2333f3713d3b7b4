"""dx = y * (dy - sum(y * dy)), along the last dimension"""
