adapter: kernelscope.frameworks.cuda
