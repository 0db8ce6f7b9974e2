package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

// validateSource checks the flags that say what to publish: files, or else the program's own APIs.
func (o *publishOptions) validateSource(flags *pflag.FlagSet) error {
	if len(o.files) > 0 {
		if o.export.Name == "" && !flags.Changed("against") {
			return errors.New("-f needs --export, with the name of the APIExport")
		}
		return nil
	}
	// An empty value usually comes from an unset shell variable.
	if flags.Changed("filename") || (flags.Changed("export") && o.export.Name == "") {
		return errors.New("-f and --export cannot be empty")
	}

	if err := o.providers.choose(); err != nil {
		return err
	}
	if own := exportNames(o.providers.chosen); o.export.Name != "" && !slices.Contains(own, o.export.Name) {
		return fmt.Errorf("the program has no export %q of its own; pass -f with the export's CRDs", o.export.Name)
	}
	addsToExport := len(o.claims) > 0 || o.claimsFile != ""
	if addsToExport && len(o.ownExports()) != 1 {
		return errors.New("--claim and --claims-file need --export")
	}
	return nil
}

func (o *publishOptions) ownExports() []publish.Export {
	isOther := func(export publish.Export) bool { return o.export.Name != "" && export.Name != o.export.Name }
	return slices.DeleteFunc(exportsOf(o.providers.chosen), isOther)
}

// ownCRDs returns the CRDs for the provider workspace. They belong to no export, so --export leaves them out.
func (o *publishOptions) ownCRDs() []*apiextensionsv1.CustomResourceDefinition {
	if o.export.Name != "" {
		return nil
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, p := range o.providers.chosen {
		crds = append(crds, p.CRDs...)
	}
	return crds
}

// publishOwn is "publish" without -f.
func (a *app) publishOwn(ctx context.Context, o *publishOptions, flags *pflag.FlagSet) error {
	exports, crds := o.ownExports(), o.ownCRDs()
	if len(exports) == 0 && len(crds) == 0 {
		return usageError{errors.New("these providers have no API of their own; pass -f with CRDs, and --export")}
	}
	if len(o.against) > 0 {
		for _, export := range exports {
			crds = append(crds, export.CRDs...)
		}
		return a.compareAgainst(o, crds)
	}

	claimsFromFile, err := readClaimsFile(o.claimsFile)
	if err != nil {
		return err
	}
	cfg, path, err := o.connection.connect(ctx)
	if err != nil {
		return err
	}
	if err := a.installOwnCRDs(ctx, o, cfg, crds); err != nil {
		return err
	}

	for _, export := range exports {
		export.Claims = slices.Concat(export.Claims, claimsFromFile, o.export.Claims)
		export.BindUsers = slices.Concat(export.BindUsers, o.export.BindUsers)
		export.BindGroups = slices.Concat(export.BindGroups, o.export.BindGroups)
		if flags.Changed("publisher") {
			export.Publisher = o.export.Publisher
		}
		if export.CRDs, err = withPublishedConversions(ctx, cfg, export); err != nil {
			return fmt.Errorf("export %q: %w", export.Name, err)
		}
		if err := a.publishExport(ctx, o, cfg, path, export); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) installOwnCRDs(ctx context.Context, o *publishOptions, cfg *rest.Config, crds []*apiextensionsv1.CustomResourceDefinition) error {
	if len(crds) == 0 {
		return nil
	}
	err := o.options.Install(ctx, cfg, crds...)
	if errors.Is(err, publish.ErrBreaking) {
		return fmt.Errorf("%w; %s", err, acceptHint)
	}
	if err != nil {
		return err
	}
	outcome := "are installed"
	if o.options.DryRun {
		outcome = "can be installed"
	}
	a.printf("These CRDs %s:", outcome)
	for _, crd := range crds {
		a.printf("  %s", crd.Name)
	}
	return nil
}

// withPublishedConversions returns an export's CRDs with the conversion webhooks that they are published with. Only
// "serve" knows a webhook's address, and a schema without it would hand out objects unconverted.
func withPublishedConversions(ctx context.Context, cfg *rest.Config, export publish.Export) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	workspace, err := survey.Open(cfg)
	if err != nil {
		return nil, err
	}
	var live apisv1alpha1.APIExport
	if err := workspace.Get(ctx, client.ObjectKey{Name: export.Name}, &live); err != nil {
		return export.CRDs, client.IgnoreNotFound(err)
	}

	crds := slices.Clone(export.CRDs)
	for _, schemaName := range live.Spec.LatestResourceSchemas {
		index := slices.IndexFunc(crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
			mayNeedWebhook := crd != nil && len(crd.Spec.Versions) > 1 && crd.Spec.Conversion == nil
			return mayNeedWebhook && crd.Name == kcpapi.ResourceOfSchema(schemaName).String()
		})
		if index < 0 {
			continue
		}
		published, err := workspace.Schema(ctx, schemaName)
		if err != nil {
			return nil, err
		}
		crds[index] = crds[index].DeepCopy()
		crds[index].Spec.Conversion = webhookConversionOf(published)
	}
	return crds, nil
}

// webhookConversionOf returns nil for a schema without a conversion webhook.
func webhookConversionOf(schema *apisv1alpha1.APIResourceSchema) *apiextensionsv1.CustomResourceConversion {
	conversion := schema.Spec.Conversion
	if conversion == nil || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil {
		return nil
	}
	address := conversion.Webhook.ClientConfig
	return &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: &address.URL, CABundle: address.CABundle},
			ConversionReviewVersions: conversion.Webhook.ConversionReviewVersions,
		},
	}
}
