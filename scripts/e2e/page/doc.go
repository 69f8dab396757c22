// Package page tests the status page in headless Chromium. Run it with make e2e.
package page
