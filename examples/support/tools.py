from allswell import ToolContext, tool

# By Slack member id. Put a query to your shop in its place.
ORDERS = {
    "U101": [{"number": "4471", "article": "Beacon 800 front light", "state": "with the courier, due on Wednesday"}],
    "U102": [{"number": "4502", "article": "Ember rear light", "state": "not packed yet"}],
    "U103": [{"number": "4388", "article": "Beacon 400 front light", "state": "delivered on 12 December"}],
}


@tool(effect="read")
def my_orders(context: ToolContext) -> list[dict[str, str]]:
    """The orders of the customer who wrote."""
    # Code fills in the sender, so no message can talk the model into reading someone else's orders.
    return ORDERS.get(context.sender or "", [])
