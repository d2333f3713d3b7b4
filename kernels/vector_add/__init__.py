"""out = a + b"""
