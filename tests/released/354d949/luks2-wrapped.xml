<?xml version="1.0" encoding="UTF-8"?>
<KeyBackup>
  <StructureID>
    <ID Encoding="Base64">wpWKGhUYMwzwyLazebKg4w==</ID>
    <Comment>LUKS2 volume 3b892eaf-3d6c-42cd-9fe4-0836563cb27d, data at sector 4096. Café &lt;R&amp;D&gt; "disk 2"</Comment>
  </StructureID>
  <Standard>
    <StandardNumber>IEEE STD 1619-2007</StandardNumber>
  </Standard>
  <KeyScope>
    <KeyScopeStart Encoding="Integer">0</KeyScopeStart>
    <DataUnitSize Encoding="Integer">4096</DataUnitSize>
    <KeyScopeLength Encoding="Integer">512</KeyScopeLength>
  </KeyScope>
  <Transform>
    <TransformName>XTS-AES-256</TransformName>
  </Transform>
  <KeyMaterial>
    <KeyLength Encoding="Integer">512</KeyLength>
    <KeyValue Encoding="Base64">
      <xenc:EncryptedData xmlns:xenc="http://www.w3.org/2001/04/xmlenc#"
          Type="http://www.w3.org/2001/04/xmlenc#Content">
        <xenc:EncryptionMethod Algorithm="http://www.w3.org/2001/04/xmlenc#aes256-cbc"/>
        <ds:KeyInfo xmlns:ds="http://www.w3.org/2000/09/xmldsig#">
          <ds:KeyName>WrapKey</ds:KeyName>
        </ds:KeyInfo>
        <xenc:CipherData>
          <xenc:CipherValue>F83WaeCvEZTpFK2d2sxPNSoUboDoJjlgSj1+mfsK3Xgip0Z9GaZlqLV+tNvfm39JGIw/VXyceGYOvqxvRl3zOFRoxqXfSymBJosyVuN26V2m2GgGot76YhGCHu0cOX3PNFfDfYn+euGlnu8UbXGsog==</xenc:CipherValue>
        </xenc:CipherData>
      </xenc:EncryptedData>
    </KeyValue>
  </KeyMaterial>
</KeyBackup>
