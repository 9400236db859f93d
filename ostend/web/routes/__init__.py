"""The REST API, one router a topic. Each route is a thin call into `Collection`."""
