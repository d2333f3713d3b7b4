"""out = softmax(q @ k.T / sqrt(head size)) @ v, for each head"""
