# From the root of the checkout: docker build -f launch/Dockerfile -t IMAGE .
FROM python:3.14-slim
WORKDIR /app
COPY setup.cfg pyproject.toml README.md LICENSE ./
COPY inpaint_jax inpaint_jax
COPY configs configs
RUN pip install --no-cache-dir '.[tpu]'
