"""The keywords of an ability's line. The `effect` command takes the spellings of its options from here too."""

from tracker.core.i18n.alias_files import get_alias_table

ABILITY_KEYWORD_ALIASES = get_alias_table("ability_keyword")
ABILITY_OPTION_ALIASES = get_alias_table("ability_option")
TURN_BOUNDARY_ALIASES = get_alias_table("turn_boundary")
TURN_OWNER_ALIASES = get_alias_table("turn_owner")
RECIPIENT_ALIASES = get_alias_table("recipient")
AMOUNT_ALIASES = get_alias_table("amount")
ENDING_EVENT_ALIASES = get_alias_table("ending_event")
AREA_TIMING_ALIASES = get_alias_table("area_timing")
IMMUNIZATION_ALIASES = get_alias_table("immunization")
