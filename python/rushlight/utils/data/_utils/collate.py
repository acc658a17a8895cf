from rushlight.utils.data.collate import (
    default_collate as default_collate,
    default_convert as default_convert,
)
