adapter: kernelscope.frameworks.cublaslt
variant: tuned
ops: [mm, bmm]
