FROM python:3.14-slim

WORKDIR /source
COPY . .
# torch comes from its own index, whose CPU build is several gigabytes smaller than PyPI's.
RUN pip install --no-cache-dir --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu --no-deps torch torchvision \
    && pip install --no-cache-dir --constraint constraints.txt ".[all]" \
    && useradd --create-home --uid 1000 headscope \
    && install --directory --owner headscope /models

USER headscope
WORKDIR /home/headscope
# Visitors get these models, the built-in ones, and whichever of the catalogue's are in the volume.
ENV HF_HOME=/models HEADSCOPE_HOST=0.0.0.0 HEADSCOPE_PORT=8000 HEADSCOPE_MODELS=google-bert/bert-base-uncased
VOLUME /models
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import os, urllib.request; urllib.request.urlopen(f\"http://127.0.0.1:{os.environ['HEADSCOPE_PORT']}/healthz\")"]
CMD ["headscope", "serve"]
