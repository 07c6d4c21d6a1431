"""Replies from models: checking their servers, asking in rounds, and keeping the answers."""
