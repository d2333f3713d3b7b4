adapter: kernelscope.frameworks.torch_compile
variant: inductor
