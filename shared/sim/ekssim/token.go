package ekssim

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	tokenPrefix   = "k8s-aws-v1."
	maxTokenSize  = 4096
	tokenLifetime = 15 * time.Minute
	clusterHeader = "x-k8s-aws-id"
	algorithm     = "AWS4-HMAC-SHA256"
)

var (
	stsHost    = regexp.MustCompile(`^sts\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?$`)
	parameters = []string{
		"Action", "Version", "X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires", "X-Amz-Security-Token", "X-Amz-Signature", "X-Amz-SignedHeaders",
	}
)

// Verify checks a token as the authenticator and STS do between them, and names its principal.
func (s *Sim) Verify(cluster, token string) (principal string, err error) {
	u, err := parseToken(token)
	if err != nil {
		return "", err
	}
	query := u.Query()
	date := query.Get("X-Amz-Date")
	signedAt, err := time.Parse("20060102T150405Z", date)
	if age := s.clock.Now().Sub(signedAt); err != nil || age.Abs() > tokenLifetime {
		return "", fmt.Errorf("a token of %s is not valid now", date)
	}
	key, scope, _ := strings.Cut(query.Get("X-Amz-Credential"), "/")
	if want := date[:8] + "/" + stsHost.FindStringSubmatch(u.Host)[1] + "/sts/aws4_request"; scope != want {
		return "", fmt.Errorf("the credential's scope is %s, and not %s", scope, want)
	}
	who, known := s.Lookup(key, query.Get("X-Amz-Security-Token"))
	if !known {
		return "", errors.New("STS does not know the credentials")
	}
	// The cluster's name is not in the token. The authenticator supplies its own.
	headers := "host:" + u.Host + "\n" + clusterHeader + ":" + cluster + "\n"
	if query.Get("X-Amz-Signature") != signature(who.SecretKey, scope, query, headers) {
		return "", errors.New("the signature does not match")
	}
	return who.Principal, nil
}

func parseToken(token string) (*url.URL, error) {
	encoded, prefixed := strings.CutPrefix(token, tokenPrefix)
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(token) > maxTokenSize {
		return nil, errors.New("not " + tokenPrefix + " and unpadded URL-safe base64, within the limit")
	}
	u, err := url.Parse(string(text))
	if err != nil || u.Scheme != "https" || !stsHost.MatchString(u.Host) || u.Path != "/" {
		return nil, errors.New("not the URL of a regional STS endpoint")
	}
	query := u.Query()
	for name, values := range query {
		if !slices.Contains(parameters, name) || len(values) != 1 {
			return nil, fmt.Errorf("the parameter %s is unknown or repeated", name)
		}
	}
	for name, want := range map[string]string{
		"Action": "GetCallerIdentity", "Version": "2011-06-15", "X-Amz-Algorithm": algorithm, "X-Amz-SignedHeaders": "host;" + clusterHeader,
	} {
		if query.Get(name) != want {
			return nil, fmt.Errorf("%s is not %s", name, want)
		}
	}
	if seconds, err := strconv.Atoi(query.Get("X-Amz-Expires")); err != nil || seconds < 0 || seconds > 900 {
		return nil, errors.New("X-Amz-Expires is not from 0 to 900")
	}
	return u, nil
}

// signature is Signature Version 4 for a presigned GET of /. It is written from
// the specification, so that it shares no mistake with the SDK's signer.
func signature(secretKey, scope string, query url.Values, headers string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if name != "X-Amz-Signature" {
			pairs = append(pairs, name+"="+strings.ReplaceAll(url.QueryEscape(query.Get(name)), "+", "%20"))
		}
	}
	request := strings.Join([]string{"GET", "/", strings.Join(pairs, "&"), headers, query.Get("X-Amz-SignedHeaders"), digest("")}, "\n")
	toSign := strings.Join([]string{algorithm, query.Get("X-Amz-Date"), scope, digest(request)}, "\n")

	sum := []byte("AWS4" + secretKey)
	for _, part := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(part))
		sum = mac.Sum(nil)
	}
	return hex.EncodeToString(sum)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
