package source

import "context"

// CheckDebian reports why the debian: sources of a suite cannot be had, if its signed index shows a reason.
func (r *Resolver) CheckDebian(ctx context.Context, suite string) error {
	if err := r.c.cfg.invalid; err != nil {
		return err
	}
	_, err := r.c.debianRelease(ctx, suite)
	return err
}
