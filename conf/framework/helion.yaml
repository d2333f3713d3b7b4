adapter: kernelscope.frameworks.helion
