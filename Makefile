# Each target sets up all that it needs in .venv.

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint peers

demo: .venv/ready
	$(BIN)/hullspot demo

test: .venv/ready
	$(BIN)/pytest -q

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

.venv-peers/ready:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q ultralytics onnx onnxslim onnxruntime openvino nncf sahi
	touch $@
