# Builds each peer into $(OUT). Taskflow's headers are found through $(TASKFLOW_INCLUDE), unless
# they are on the compiler's path already.
NVCC ?= nvcc
CUDA_ARCH ?= sm_90
OUT ?= ../../target/peers

FLAGS := -O3 -DNDEBUG -std=c++20 $(addprefix -I,$(TASKFLOW_INCLUDE))

all: cpu $(patsubst %.cu,$(OUT)/%,$(wildcard *.cu))

# These need no CUDA toolkit.
cpu: $(patsubst %.cpp,$(OUT)/%,$(wildcard *.cpp))

.PHONY: all cpu

$(OUT)/blas $(OUT)/dot_cublas: LIBRARIES := -lcublas
$(OUT)/flows: FLAGS += --extended-lambda
$(OUT)/flows: $(wildcard flows/*.cuh)

$(OUT)/%: %.cu $(wildcard *.cuh) peer.hpp Makefile
	@mkdir -p $(OUT)
	$(NVCC) $(FLAGS) -arch=$(CUDA_ARCH) $< -o $@ $(LIBRARIES)

$(OUT)/%: %.cpp $(wildcard *.hpp) Makefile
	@mkdir -p $(OUT)
	$(CXX) $(FLAGS) -pthread $< -o $@
