# Each target sets up what it needs in .venv. They share one CMake tree, so C++ compiles once.
#
#   make demo     fit a bundled example
#   make test     run the C++ and Python tests
#   make sanitize run the C++ tests under AddressSanitizer and UBSan
#   make lint     check format, style and types
#   make bench    print the benchmarks; choose some with, say, ARGS="sfs --peers moments"

PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
TREE := build/cmake
SANITIZED := build/sanitize

export PATH := $(BIN):$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
unexport PYTHONPATH

SOURCES := CMakeLists.txt $(shell find cpp python third_party -name __pycache__ -prune -o -print)
CPP_FILES := $(shell find cpp tests -name '*.cpp' -o -name '*.hpp' -o -name '*.cu')

PIP := "$(BIN)/python" -m pip --disable-pip-version-check install --quiet
# Prints the list of requirements that $(1) selects from pyproject.toml.
requirements = "$(BIN)/python" -c \
  "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))$(1), sep='\n')"

.PHONY: demo test sanitize lint bench clean configure-tests
.NOTPARALLEL:

demo: $(VENV)/installed
	"$(BIN)/driftfit" demo

test: $(VENV)/extra-test configure-tests
	"$(BIN)/cmake" --build $(TREE)
	"$(BIN)/ctest" --test-dir $(TREE) --output-on-failure
	"$(BIN)/pytest" -q $(ARGS)

# The library alone, with no Python, and unoptimised to keep the build short.
sanitize: $(VENV)/build-tools
	"$(BIN)/cmake" -S . -B $(SANITIZED) -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Sanitize \
	  -DDRIFTFIT_SANITIZE=ON -DDRIFTFIT_TESTS=ON -DDRIFTFIT_CUDA=OFF
	"$(BIN)/cmake" --build $(SANITIZED)
	"$(BIN)/ctest" --test-dir $(SANITIZED) --output-on-failure

lint: $(VENV)/extra-lint configure-tests
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/clang-format" --dry-run --Werror $(CPP_FILES)
	ls -S $(filter %.cpp,$(CPP_FILES)) | xargs -n 1 -P $(JOBS) \
	  "$(BIN)/clang-tidy" -p $(TREE) --quiet --extra-arg=-Wno-unknown-warning-option

bench: $(VENV)/extra-bench
	"$(BIN)/python" -m bench $(ARGS)

clean:
	rm -rf $(VENV) $(TREE) $(SANITIZED)

configure-tests: $(VENV)/installed
	"$(BIN)/cmake" -S . -B $(TREE) -DDRIFTFIT_TESTS=ON --log-level=WARNING

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo "driftfit needs Python 3.11 or later: make PYTHON=python3.12 ..." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

# The build tools stay in the environment: an isolated build would put the headers at a new
# path each time, and so compile everything again.
$(VENV)/build-tools: pyproject.toml $(VENV)/pyvenv.cfg
	$(call requirements,['build-system']['requires']) > $@.txt
	$(PIP) -r $@.txt "pip>=23.1" cmake ninja
	touch $@

$(VENV)/installed: $(VENV)/build-tools $(SOURCES)
	@echo "Building driftfit. The first build takes a few minutes."
	$(PIP) --no-build-isolation --config-settings=build-dir=$(TREE) \
	  --config-settings=cmake.define.DRIFTFIT_TESTS=OFF .
	touch $@

$(VENV)/extra-%: pyproject.toml | $(VENV)/installed
	$(call requirements,['project']['optional-dependencies']['$*']) > $@.txt
	$(PIP) -r $@.txt
	touch $@
