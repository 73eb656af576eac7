metadata description = 'copywatch on Flex Consumption. Publish the code next, then deploy subscription.bicep.'

@description('Who is emailed when copywatch itself stops working. Separate several addresses with commas.')
@minLength(3)
param alarmEmail string

@description('NAME to value, for each variable that the config reads. Names that are left out keep their values.')
@secure()
param secrets object = {}

@description('The resource id of a Log Analytics workspace that holds run history.')
param runsWorkspaceId string = ''

@description('The resource id of a subnet that reaches private sources, delegated to Microsoft.App/environments.')
param subnetId string = ''

@description('The client id of an app registration. Turns on Entra sign-in for the status page.')
param signInClientId string = ''

@description('Who may open the status page and act on it: object ids or sign-in names, with commas.')
param allowedUsers string = ''

@description('The object ids of groups whose members may do so too, with commas. With neither, nobody may.')
param allowedGroups string = ''

@description('The most instances that check tables, two each. Those beyond the concurrency of the connections only cost money.')
@minValue(1)
@maxValue(1000)
param maxInstances int = 5

@description('Microsoft lists 3.11 and 3.12 for Flex Consumption. Choose 3.13 only where your region offers it.')
@allowed(['3.11', '3.12', '3.13'])
param pythonVersion string = '3.12'

param location string = resourceGroup().location

var name = 'copywatch-${uniqueString(resourceGroup().id)}'

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: name
  location: location
}

module storage 'modules/storage.bicep' = {
  name: 'copywatch-storage'
  params: { name: replace(name, '-', ''), location: location }
}

module vault 'modules/vault.bicep' = {
  name: 'copywatch-vault'
  params: { name: name, location: location, secrets: secrets }
}

module monitoring 'modules/monitoring.bicep' = {
  name: 'copywatch-monitoring'
  params: { name: name, location: location }
}

module topic 'modules/topic.bicep' = {
  name: 'copywatch-topic'
  params: { name: name, location: location }
}

module roles 'modules/roles.bicep' = {
  name: 'copywatch-roles'
  params: {
    name: name
    storageName: storage.outputs.name
    appPrincipalId: identity.properties.principalId
    topicPrincipalId: topic.outputs.principalId
  }
  dependsOn: [vault, monitoring]
}

// A module's scope is evaluated even when its condition is false, so it needs a well-formed id.
var runsWorkspace = split(empty(runsWorkspaceId) ? identity.id : runsWorkspaceId, '/')

module runsReader 'modules/runs-reader.bicep' = if (!empty(runsWorkspaceId)) {
  name: '${name}-runs-reader'
  scope: resourceGroup(runsWorkspace[2], runsWorkspace[4])
  params: { workspaceName: runsWorkspace[8], principalId: identity.properties.principalId }
}

module app 'modules/app.bicep' = {
  name: 'copywatch-app'
  params: {
    name: name
    location: location
    identityId: identity.id
    packageUrl: storage.outputs.packageUrl
    maxInstances: maxInstances
    pythonVersion: pythonVersion
    subnetId: subnetId
    signInClientId: signInClientId
    references: vault.outputs.references
    settings: {
      APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'ClientId=${identity.properties.clientId};Authorization=AAD'
      APPLICATIONINSIGHTS_CONNECTION_STRING: monitoring.outputs.connectionString
      AZURE_CLIENT_ID: identity.properties.clientId
      AzureWebJobsStorage__blobServiceUri: storage.outputs.endpoints.blob
      AzureWebJobsStorage__clientId: identity.properties.clientId
      AzureWebJobsStorage__credential: 'managedidentity'
      AzureWebJobsStorage__queueServiceUri: storage.outputs.endpoints.queue
      AzureWebJobsStorage__tableServiceUri: storage.outputs.endpoints.table
      COPYWATCH_ALLOWED_GROUPS: allowedGroups
      COPYWATCH_ALLOWED_USERS: allowedUsers
      COPYWATCH_CONFIG: 'copywatch.yaml'
      COPYWATCH_TOPIC_ENDPOINT: topic.outputs.endpoint
      // Nothing reads this. Azure caches references for a day unless a setting changes.
      COPYWATCH_VAULT_REVISION: uniqueString(string(vault.outputs.versions))
    }
  }
  dependsOn: [roles]
}

module alarms 'modules/alarms.bicep' = {
  name: 'copywatch-alarms'
  params: { name: name, location: location, insightsId: monitoring.outputs.id, emails: alarmEmail }
}

@description('The name of the app, and of its identity in Fabric and SQL grants.')
output COPYWATCH_APP string = app.outputs.name
output COPYWATCH_URL string = app.outputs.url
output COPYWATCH_STATE_ENDPOINT string = storage.outputs.endpoints.table
