// Package requester carries who has asked for a write to the line that logs it.
package requester

import "context"

type key struct{}

// With returns a context whose writes are logged as asked for by who.
func With(ctx context.Context, who string) context.Context {
	return context.WithValue(ctx, key{}, who)
}

// Of returns what [With] has set, or "".
func Of(ctx context.Context) string {
	who, _ := ctx.Value(key{}).(string)
	return who
}
