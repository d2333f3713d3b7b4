"""c = a @ b, batched (bmm) or not (mm)"""
