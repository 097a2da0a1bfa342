"""The HTTP API, one module a subject. A route's docstring is its OpenAPI description."""
