"""From bytes and a label to the text that is to be scored. Nothing here scores or decides."""
