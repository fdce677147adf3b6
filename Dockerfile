# fanbench and nothing else: docker-compose.yml brings the servers.
FROM python:3.11.13-slim-bookworm

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY harness /source/harness
COPY impls /source/impls
COPY dashboards /source/dashboards
COPY workloads /source/workloads
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source && rm -r /source

RUN useradd --create-home fanbench && install -d -o fanbench /home/fanbench/results
USER fanbench
WORKDIR /home/fanbench
ENTRYPOINT ["fanbench"]
CMD ["--help"]
