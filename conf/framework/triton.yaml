adapter: kernelscope.frameworks.triton
