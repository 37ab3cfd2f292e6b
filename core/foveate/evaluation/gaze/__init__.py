"""Reading eye-tracker tables, and aligning their fixations to a stimulus in space and time."""
