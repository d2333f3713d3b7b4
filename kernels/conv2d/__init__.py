"""The 2-D convolution of deep learning (a cross-correlation), on images with their channels last"""
