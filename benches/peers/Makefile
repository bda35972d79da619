# Builds each peer into $(OUT). Taskflow's headers are found through $(TASKFLOW_INCLUDE), unless
# they are on the compiler's path already.
NVCC ?= nvcc
CUDA_ARCH ?= sm_90
OUT ?= ../../target/peers

FLAGS := -O3 -DNDEBUG -std=c++20 -arch=$(CUDA_ARCH) $(addprefix -I,$(TASKFLOW_INCLUDE))

all: $(patsubst %.cu,$(OUT)/%,$(wildcard *.cu))

$(OUT)/%: %.cu $(wildcard *.cuh) Makefile
	@mkdir -p $(OUT)
	$(NVCC) $(FLAGS) $< -o $@
