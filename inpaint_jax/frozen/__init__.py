"""Pretrained networks that are never trained here, as functions of their weights."""
