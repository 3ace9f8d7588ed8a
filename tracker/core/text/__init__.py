"""Number parsing, validated decoding and spelling suggestions for user input."""
