adapter: kernelscope.frameworks.ninetoothed
