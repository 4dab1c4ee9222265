#include "client/lib/api/loans.h"

#include "client/lib/api/connection.h"

/* What this adds to the queue leaves with the call that the memory is for. */
void *gemmd_private_borrow(gemmd *connection, size_t size_bytes, struct loan **loan)
{
    connection_enter(connection);
    struct lender *lender = courier_lender(connection_courier(connection));
    struct loan *lent = lender ? lender_lend(lender, size_bytes) : NULL;
    connection_unlock(connection);
    if (!lent)
        return NULL;
    *loan = lent;
    return lent->data;
}

void gemmd_private_return(struct loan *loan)
{
    if (loan)
        loan_return(loan);
}

int gemmd_private_takes_batches(gemmd *connection)
{
    connection_enter(connection);
    const struct courier *courier = connection_courier(connection);
    const bool takes_batches =
        courier_is_connected(courier) && session_has_feature(courier->session, NEEDS_BATCHES);
    connection_unlock(connection);
    return takes_batches;
}
