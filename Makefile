# Each target sets up all that it needs in .venv.

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test kernels gpu lint peers

demo: .venv/ready
	$(BIN)/hullspot demo

test: .venv/ready .venv/nvidia kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

# The C library, if there is an nvcc, and the kernels' source on the CPU under sanitizers.
kernels: .venv/ready
ifeq ($(shell command -v cmake),)
	@echo "Skipped: the kernels' C library and CPU tests, because cmake was not found."; test -z "$$CI"
else
	cmake -S . -B build/kernels -DHULLSPOT_PYTHON="$(CURDIR)/$(BIN)/python" --log-level=NOTICE
	cmake --build build/kernels -j 2
	cd build/kernels && ctest -j 2 --output-on-failure
endif

# It installs nothing: $(PYTHON) must have a PyTorch for CUDA. The links stand in for the installed package.
gpu:
	rm -rf build/gpu && mkdir -p build/gpu/hullspot
	cd build/gpu/hullspot && ln -s ../../../hullspot/* $(addprefix ../../../,core export kernels labels runtime train) .
	cd build/gpu && ln -s ../../benches ../../tests .
	python=$$($(PYTHON) -c 'import sys; print(sys.executable)') && cd build/gpu && PYTHONPATH="$$PWD" "$$python" -m benches.gpu

# mypy and import-linter cannot follow the map from top-level folders to one package, so they read a built copy.
lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint
	$(BIN)/python -c "import setuptools; setuptools.setup()" -q build_py --build-lib build/lint
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p hullspot
	cd build/lint && ../../$(BIN)/lint-imports --no-cache --config ../../pyproject.toml

# The peers of benches/speed.py. Ultralytics is AGPL, so it has an environment of its own.
peers: .venv-peers/ready

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q torch==2.13.0 -e '.[dev]'
	touch $@

# What builds engines and compiles kernels without a GPU. Their tests are skipped on other platforms.
.venv/nvidia: .venv/ready
ifeq ($(shell uname -sm),Linux x86_64)
	$(BIN)/pip install -q tensorrt-rtx==1.7.1.116 cuda-bindings 'nvidia-cuda-nvrtc>=13,<14'
endif
	touch $@

.venv-peers/ready:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q ultralytics onnx onnxslim onnxruntime openvino nncf sahi lap
	touch $@
