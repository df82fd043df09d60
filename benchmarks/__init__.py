"""Speed, memory and agreement between devices. See docs/performance.md."""
