"""The largest value under each position of a square window, on images with their channels last"""
