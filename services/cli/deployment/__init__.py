"""Turns a charter into a folder that compose and Kubernetes can run, from the templates in deploy/."""
