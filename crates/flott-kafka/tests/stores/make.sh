#!/bin/sh
# Makes the stores of this folder with the keytool of JDK 17. Their keys guard nothing.
set -eu
cd "$(dirname "$0")"
rm -f ./*.jks ./*.p12
export LC_ALL=C.UTF-8
password=store-secret
tool() { keytool -J-XX:TieredStopAtLevel=1 -noprompt "$@" 2>/dev/null; }
pair() {
    name=$1
    shift
    tool -genkeypair -keystore keys.p12 -storepass $password -alias "$name" -dname "CN=$name" -keyalg EC -validity 36500 "$@"
}
copy() { tool -importkeystore -srcstorepass $password -deststorepass $password "$@"; }

pair stranger
pair ca -ext bc:c
pair other -ext bc:c
pair expired -signer ca -startdate -2y -validity 1
pair client -signer ca -keyalg RSA
for name in ca other; do
    tool -exportcert -keystore keys.p12 -storepass $password -alias $name |
        tool -importcert -keystore trust.p12 -storepass $password -alias $name
    tool -delete -keystore keys.p12 -storepass $password -alias $name
done
copy -srckeystore trust.p12 -destkeystore trust.jks -deststoretype JKS
copy -srckeystore keys.p12 -destkeystore keys-legacy.p12 -J-Dkeystore.pkcs12.legacy
for name in stranger expired client; do
    copy -srckeystore keys.p12 -destkeystore keys.jks -deststoretype JKS -srcalias $name -destkeypass key-sécret
done
