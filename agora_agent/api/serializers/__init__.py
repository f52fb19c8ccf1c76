"""The API's bodies and queries. They parse requests, render answers, and are the OpenAPI components."""
