param name string
param location string
param identityId string
param packageUrl string
param maxInstances int
param pythonVersion string
param subnetId string
param signInClientId string
param references object
param settings object

var signIn = !empty(signInClientId)

resource plan 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: name
  location: location
  kind: 'functionapp'
  sku: { name: 'FC1', tier: 'FlexConsumption' }
  properties: { reserved: true }
}

// App settings given here would replace the stored ones. settings.bicep merges them instead.
resource site 'Microsoft.Web/sites@2023-12-01' = {
  name: name
  location: location
  kind: 'functionapp,linux'
  tags: { 'azd-service-name': 'watchdog' }
  identity: { type: 'UserAssigned', userAssignedIdentities: { '${identityId}': {} } }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    keyVaultReferenceIdentity: identityId
    virtualNetworkSubnetId: empty(subnetId) ? null : subnetId
    siteConfig: { minTlsVersion: '1.2' }
    functionAppConfig: {
      runtime: { name: 'python', version: pythonVersion }
      scaleAndConcurrency: { instanceMemoryMB: 2048, maximumInstanceCount: maxInstances }
      deployment: {
        storage: {
          type: 'blobContainer'
          value: packageUrl
          authentication: { type: 'UserAssignedIdentity', userAssignedIdentityResourceId: identityId }
        }
      }
    }
  }
}

var entra = {
  enabled: true
  registration: {
    clientId: signInClientId
    openIdIssuer: '${environment().authentication.loginEndpoint}${tenant().tenantId}/v2.0'
  }
}

// The platform names a caller who has signed in and turns nobody away, so Event Grid and callers with a
// function key get through. Each route decides for itself.
resource authentication 'Microsoft.Web/sites/config@2023-12-01' = {
  parent: site
  name: 'authsettingsV2'
  properties: {
    platform: { enabled: signIn }
    globalValidation: { requireAuthentication: false, unauthenticatedClientAction: 'AllowAnonymous' }
    identityProviders: signIn ? { azureActiveDirectory: entra } : {}
    login: { tokenStore: { enabled: false }, preserveUrlFragmentsForLogins: true }
  }
}

var url = 'https://${site.properties.defaultHostName}'
var statusUrl = '${url}/.auth/login/aad?post_login_redirect_uri=/api/status'

// list() waits for the site only if they share a template, and the write needs another to avoid a cycle.
module appSettings 'settings.bicep' = {
  name: 'copywatch-settings'
  params: {
    appName: site.name
    current: list('${site.id}/config/appsettings', '2023-12-01').properties
    references: references
    own: union(settings, { COPYWATCH_STATUS_URL: signIn ? statusUrl : '' })
  }
  dependsOn: [authentication]
}

output name string = site.name
output url string = url
