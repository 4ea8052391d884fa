#!/bin/bash
# Prints the minutes since midnight for a time written HH:MM.
hours=${1%:*}
minutes=${1#*:}
echo $((hours * 60 + minutes))
