adapter: kernelscope.frameworks.torch
variant: eager
