package launcher

import "context"

// PrepareWebhooks writes a serving certificate into dir, and returns a free loopback address for a webhook server.
func PrepareWebhooks(ctx context.Context, dir string) (address string, _ error) {
	ports, err := FreePorts(ctx, 1)
	if err != nil {
		return "", err
	}
	if err := WriteCertificate(dir); err != nil {
		return "", err
	}
	return loopback(ports[0]), nil
}
