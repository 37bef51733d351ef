# Build this in a directory with your train.py, and with the dist that ".ci/package dist" has made.
FROM python:3.12-slim
COPY dist/*.whl /wheels/
RUN pip install --no-index --find-links /wheels cudactx
COPY train.py .
CMD ["cudactx", "run", "--", "python", "train.py"]
