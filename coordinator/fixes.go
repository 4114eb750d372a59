package coordinator

import "context"

const opForgetFixes = "forget-fixes"

// ForgetFixes removes the stored fixes that have these IDs, or none if one is unknown.
func (client *Client) ForgetFixes(ctx context.Context, ids []string) error {
	return client.do(ctx, opForgetFixes, ids)
}
