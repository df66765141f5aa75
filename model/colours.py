"""The scale on which attention is drawn, from 0 to 1."""

RAMP = ["#f1f5fd", "#b4cbf5", "#6f9be8", "#3563d0", "#172a78"]
