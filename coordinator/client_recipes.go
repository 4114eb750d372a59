package coordinator

import (
	"context"

	"github.com/portyard/portyard/protocol"
)

// RecipeEdition returns a stored recipe as it is or was.
func (client *Client) RecipeEdition(ctx context.Context, ref protocol.RecipeRef) (protocol.Recipe, error) {
	return call[protocol.Recipe](ctx, client, opRecipeEdition, ref)
}

// ChangeRecipe pins or rolls back a stored recipe, or takes a patch out of it.
func (client *Client) ChangeRecipe(ctx context.Context, change protocol.RecipeChange) error {
	change.Version = protocol.Version
	return client.do(ctx, opChangeRecipe, change)
}
